import settings


def options():
    return {"timeout": settings.TIMEOUT, "retries": settings.RETRIES}
