"""What every golden model is asked."""

import math
from pathlib import Path

from google.protobuf.json_format import MessageToDict
from support import table

FOLDER = Path(__file__).parent
ROWS = table(x=[-1.2, 0.3, 6, math.nan], kind=["a", "b", "unseen", ""], hour=[1, 12, 23.5, 30])


def ask(api, model):
    if api.GetModel(model=model).model.classes:
        reply = api.PredictProba(model=model, table=ROWS)
    else:
        reply = api.ConditionalDensity(
            model=model,
            table=ROWS,
            moments=True,
            quantiles=[0.1, 0.7],
            y=[0, 1, 2, 3],
            novelty=True,
        )
    reply.ClearField("model")
    return MessageToDict(reply, preserving_proto_field_name=True)
