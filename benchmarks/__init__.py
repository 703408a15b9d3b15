"""What ARTA costs, beside what else a bot might carry. Run with `make bench`."""
