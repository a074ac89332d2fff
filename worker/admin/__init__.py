"""What an administrator does to a whole ledger: moving it, erasing from it and changing its bundle."""
