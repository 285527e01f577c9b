"""An update never loses the rows of another."""

import random
from concurrent.futures import ThreadPoolExecutor

import grpc
from support import error_info, pb, table


def rows(count, seed):
    generator = random.Random(seed)
    x = [generator.random() for _ in range(count)]
    return table(x=x, y=[value + generator.gauss(0, 0.1) for value in x])


def test_of_updates_at_once_each_adds_its_rows_or_is_refused(start_server):
    replicas = [start_server(), start_server()]
    replicas[0].api.Fit(name="m", target="y", table=rows(1000, 0), options={"updatable": True})

    def update(seed):
        try:
            list(
                replicas[seed % 2].api.Update(
                    iter([pb.UpdateRequest(model="m", chunk=rows(10, seed))])
                )
            )
        except grpc.RpcError as error:
            assert error_info(error).reason == "MODEL_CHANGED"
            return 0
        return 10

    with ThreadPoolExecutor(4) as pool:
        added = sum(pool.map(update, range(1, 5)))
    assert added > 0
    assert replicas[0].api.ListVersions(name="m").versions[-1].rows == 1000 + added
