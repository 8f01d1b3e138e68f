"""What a database demands of a table's rows, and the means by which drawn rows meet it."""
