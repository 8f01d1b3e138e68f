"""What only tables with foreign keys need: parents for children, sums and unique keys."""
