"""How sending a message can fail. The class says whether it may be sent again."""


class DeliveryError(Exception):
    """A message was not delivered, or not for certain."""


class DeferredError(DeliveryError):
    """The message was not accepted, but may be later."""


class RefusedError(DeliveryError):
    """The message was not accepted, and never will be."""


class UnconfirmedError(DeliveryError):
    """The message was sent and no response came, so sending it again could deliver it twice."""
