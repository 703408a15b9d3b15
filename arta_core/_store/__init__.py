"""What every store needs, so that a store itself is only a driver."""
