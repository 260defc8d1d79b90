"""A checked request in; a page of formulas out. One module for each family of `derive` topics."""
