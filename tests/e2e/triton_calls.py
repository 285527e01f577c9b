"""What test_http_inference.py asks through Triton's client. Arguments: ADDRESS binary|json"""

import csv
import sys
from pathlib import Path

import numpy as np
from tritonclient.http import InferenceServerClient, InferInput, InferRequestedOutput
from tritonclient.utils import InferenceServerException, triton_to_np_dtype


def tensor(name, datatype, cells):
    array = np.array(cells).astype(triton_to_np_dtype(datatype))
    made = InferInput(name, list(array.shape), datatype)
    made.set_data_from_numpy(array, binary_data=sys.argv[2] == "binary")
    return made


client = InferenceServerClient(sys.argv[1])
assert client.is_server_live() and client.is_server_ready()
assert client.get_server_metadata()["name"] == "gpserve"
assert client.is_model_ready("penguins", "1") and not client.is_model_ready("penguins", "2")

with Path("docs/examples/penguins.csv").open() as file:
    birds = [row for row in csv.DictReader(file) if not {"", "NA"} & set(row.values())]
inputs = [
    tensor(each["name"], each["datatype"], [bird[each["name"]] for bird in birds])
    for each in client.get_model_metadata("penguins")["inputs"]
]
result = client.infer("penguins", inputs, request_id="birds")
assert result.get_response()["id"] == "birds"
assert np.mean(result.as_numpy("label") == [bird["species"] for bird in birds]) > 0.95
assert np.allclose(result.as_numpy("probability").sum(axis=1), 1)

times = [tensor("input-0", "FP32", [[5], [20]])]
wanted = [InferRequestedOutput("quantiles")]
result = client.infer("crash", times, "1", wanted, parameters={"quantiles": "0.1,0.5,0.9"})
calm, crash = result.as_numpy("quantiles")
assert -10 < calm[1] < 10 and crash[0] < crash[1] < crash[2] < -50

try:
    client.infer("crush", times)
    sys.exit("A model that does not exist has answered.")
except InferenceServerException as error:
    assert error.status() == "404" and "crash" in error.message()

for datatype in ["FP64", "FP32", "FP16", "INT64", "INT32", "INT16", "INT8", "UINT64", "UINT8"]:
    if datatype == "FP16" and sys.argv[2] == "json":
        continue
    means = client.infer("crash", [tensor("times", datatype, [5, 20])]).as_numpy("mean")
    assert np.array_equal(means, client.infer("crash", times).as_numpy("mean")), datatype

known, missing = client.infer("crash", [tensor("times", "FP64", [5, np.nan])]).as_numpy("sd")
assert missing > 5 * known
assert client.infer("crash", [tensor("times", "FP64", [])]).as_numpy("quantiles").shape == (0, 3)
