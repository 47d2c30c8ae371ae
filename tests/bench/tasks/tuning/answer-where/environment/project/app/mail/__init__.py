from .outbox import *
