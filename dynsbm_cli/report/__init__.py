"""What people read: terminal summaries, charts and the HTML page."""
