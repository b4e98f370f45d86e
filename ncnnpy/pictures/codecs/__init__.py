"""The kinds of file that need more than Pillow does by itself. Each is imported when such a file comes."""
