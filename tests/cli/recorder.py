"""A stand-in for the server, which shows exactly what the command line sends."""

import math
from concurrent.futures import ThreadPoolExecutor

import grpc
from support import pb, run_cli


class Recorder(grpc.GenericRpcHandler):
    """Has one model, a classifier of "y" from the number "x" and the category "kind".

    Its probability of the class "a" is x itself, so each answer names its row.
    """

    def __init__(self):
        self.fits = []  # for each finished upload, its messages
        self.predictions = []
        self.peers = set()
        self.before_prediction = lambda context: None
        self._server = grpc.server(ThreadPoolExecutor(8), handlers=[self])
        self.address = f"127.0.0.1:{self._server.add_insecure_port('127.0.0.1:0')}"
        self._server.start()

    def close(self):
        self._server.stop(0).wait()

    def cli(self, *arguments, **options):
        return run_cli(*arguments, "--server", self.address, **options)

    def service(self, details):
        name = details.method.rpartition("/")[2]
        streams = name == "FitStream"
        wrap = (
            grpc.stream_stream_rpc_method_handler
            if streams
            else grpc.unary_unary_rpc_method_handler
        )
        request = getattr(pb, f"{name}Request")
        return wrap(
            getattr(self, name), request.FromString, lambda reply: reply.SerializeToString()
        )

    def FitStream(self, messages, _context):
        self.fits.append(list(messages))
        yield pb.FitStreamResponse(progress={"fraction": 0.5, "stage": "halfway"})
        yield pb.FitStreamResponse(model={"name": "m", "version": 1})

    def GetModel(self, _request, context):
        self.metadata = dict(context.invocation_metadata())
        columns = [
            {"name": "x", "kind": "COLUMN_KIND_NUMERIC"},
            {"name": "kind", "kind": "COLUMN_KIND_CATEGORICAL"},
        ]
        model = pb.ModelInfo(name="m", version=7, target="y", columns=columns)
        model.options.task = 1
        return pb.GetModelResponse(model=model)

    def PredictProba(self, request, context):
        self.predictions.append(request)
        self.peers.add(context.peer())
        self.before_prediction(context)
        x, kind = request.table.columns
        classes = [{"label": "a", "probability": x.numbers}]
        return pb.PredictProbaResponse(
            label=kind.text, classes=classes, novelty=[0] * len(x.numbers)
        )

    def fitted_columns(self):
        """The last fit's table, with None for a missing value."""
        columns = {}
        for message in self.fits[-1]:
            for column in message.chunk.columns:
                cells = [text or None for text in column.text]
                cells += [None if math.isnan(number) else number for number in column.numbers]
                columns.setdefault(column.name, []).extend(cells)
        return columns
