#!/bin/sh
trap 'echo $(($? == 0)) > /logs/verifier/reward.txt' EXIT
set -e
cd /app

python3 - <<'END'
from helpdesk.ticket import Ticket
first, second = Ticket("a"), Ticket("b")
first.tag("urgent")
first.tag("urgent")
assert (first.tags, second.tags, Ticket("c", ["old"]).tags) == (["urgent"], [], ["old"])
END
