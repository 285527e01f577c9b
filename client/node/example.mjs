// Fits a small model and asks it about three rows:  npm install && node example.mjs
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

import grpc from "@grpc/grpc-js";
import protoLoader from "@grpc/proto-loader";

const proto = fileURLToPath(new URL("../../proto/gpserve/v1/gpserve.proto", import.meta.url));
const { GpService } = grpc.loadPackageDefinition(protoLoader.loadSync(proto)).gpserve.v1;

const client = new GpService(
  process.env.GPSERVE_SERVER ?? "127.0.0.1:50051",
  grpc.credentials.createInsecure(),
  { "grpc.max_receive_message_length": -1, "grpc.enable_http_proxy": 0 },
);
const call = (method, request) => promisify(client[method]).call(client, request);

const hours = [0.5, 1, 1.5, 2, 2.5, 3, 3.5, 4, 4.5, 5, 5.5, 6];
const result = "fail fail fail fail pass fail pass fail pass pass pass pass".split(" ");
await call("Fit", {
  name: "exam",
  target: "result",
  table: {
    columns: [
      { name: "hours", numbers: hours },
      { name: "result", text: result },
    ],
  },
});

const asked = [1, 3.25, 5.5];
const answer = await call("PredictProba", {
  model: "exam",
  table: { columns: [{ name: "hours", numbers: asked }] },
});
const pass = answer.classes.find(({ label }) => label === "pass");
asked.forEach((value, row) => console.log(`${value} hours: p(pass) = ${pass.probability[row]}`));
client.close();
