"""What every golden model of several targets is asked."""

import math
from pathlib import Path

from google.protobuf.json_format import MessageToDict
from support import pb, table

FOLDER = Path(__file__).parent
ROWS = table(
    x=[-1.2, 0.3, 4, math.nan],
    week=[24, 24, 24, 27],
    shop=["s0", "s1", "unseen", "s1"],
    sold=[-1.5, 0.2, 3, 1],
    cost=[0.5, 1, 4, 2],
    late=["no", "yes", "yes", "no"],
)


def fields(reply):
    reply.ClearField("model")
    return MessageToDict(reply, preserving_proto_field_name=True)


def ask(api, model):
    asked = {"moments": True, "y_from_table": True, "event": "sold > 0 & late = yes | cost < 0"}
    return {
        f"given {given}": fields(
            api.ConditionalDensity(model=model, table=ROWS, given=given, **asked)
        )
        for given in ([], ["sold"], ["cost"])
    }


def spreads_of_totals(api, model):
    """These come from samples, so they hold only up to the error of sampling."""
    reply = api.Total(iter([pb.TotalRequest(model=model, chunk=ROWS, by="week")]))
    return [sd for each in reply.totals.targets for sd in each.density.sd]
