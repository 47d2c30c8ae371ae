class OutOfRange(Exception):
    pass


def parse_age(text):
    age = int(text)
    if not 0 <= age <= 150:
        raise OutOfRange(text)
    return age
