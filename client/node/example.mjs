// Fits a small model and asks it about three rows:  npm install && node example.mjs [--insecure]
import { randomUUID } from "node:crypto";

import { connect } from "./connect.mjs";

const { call, close } = connect({ insecure: process.argv.includes("--insecure") });

const hours = [0.5, 1, 1.5, 2, 2.5, 3, 3.5, 4, 4.5, 5, 5.5, 6];
const result = "fail fail fail fail pass fail pass fail pass pass pass pass".split(" ");
await call("Fit", {
  name: "exam",
  target: "result",
  requestId: randomUUID(), // so that a retry makes no second version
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
close();
