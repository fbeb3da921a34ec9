"""What people read: terminal output, previews and charts."""
