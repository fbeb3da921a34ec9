"""The audit of pretrained language models, and their debiasing."""
