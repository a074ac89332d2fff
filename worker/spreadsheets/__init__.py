"""Tables as people save them, and tables that are safe to open."""
