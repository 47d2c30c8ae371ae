from pegboard import Session, Verdict


def pegboard_web_verdict(
    session: Session, url: str, address: str, port: int, is_approved: bool
) -> Verdict | None:
    """May `web_fetch` connect to this IP address? Any verdict but `allow` refuses.

    If `is_approved`, the policies have judged the call by its host. If not, the address is
    localhost, which is judged here port by port, and takes an `allow`.
    """
    return None
