def page(items, number, size):
    """The items on a page. The first page has the number 1."""
    start = number * size
    return items[start : start + size]
