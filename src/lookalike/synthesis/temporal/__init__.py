"""What only rows in an order need: their history, their times and their forecasts."""
