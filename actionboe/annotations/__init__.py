"""Reading scored bouts, with one file for each tool's format."""
