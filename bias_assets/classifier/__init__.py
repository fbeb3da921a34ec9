"""The audit of text classifiers, and their mitigation."""
