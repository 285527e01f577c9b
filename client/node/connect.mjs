// Opens a client as the command line would, from the same variables.
import { readFileSync } from "node:fs";
import { isIPv4 } from "node:net";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

import grpc from "@grpc/grpc-js";
import protoLoader from "@grpc/proto-loader";

const inCheckout = (path) => fileURLToPath(new URL(`../../${path}`, import.meta.url));
const definition = protoLoader.loadSync(inCheckout("proto/gpserve/v1/gpserve.proto"));
const { GpService } = grpc.loadPackageDefinition(definition).gpserve.v1;

const options = {
  "grpc.service_config": readFileSync(inCheckout("deploy/service-config.json"), "utf8"),
  "grpc.per_rpc_retry_buffer_size": 2 ** 28,
  "grpc.retry_buffer_size": 2 ** 30,
  "grpc.keepalive_time_ms": 20_000,
  "grpc.keepalive_timeout_ms": 20_000,
  "grpc.initial_reconnect_backoff_ms": 100,
  "grpc.max_reconnect_backoff_ms": 2_000,
  "grpc.dns_min_time_between_resolutions_ms": 1_000,
  "grpc.max_receive_message_length": -1,
  "grpc.enable_http_proxy": 0,
};

const setting = (name) => process.env[`GPSERVE_CLIENT_${name}`];
const isOn = (name) => /^(1|true|yes|on)$/i.test(setting(name) ?? "");
const contents = (name) => (setting(name) ? readFileSync(setting(name)) : null);

function isLoopback(target) {
  if (target.startsWith("unix:")) return true;
  const host = target.replace(/^dns:(\/\/\/)?/, "").replace(/:\d+$/, "");
  return host === "localhost" || host === "[::1]" || (isIPv4(host) && host.startsWith("127."));
}

/** Returns call(method, request), which gives a promise of the answer, and close(). */
export function connect({ insecure = false } = {}) {
  const target = process.env.GPSERVE_SERVER ?? "127.0.0.1:50051";
  const tls = isOn("TLS") || setting("TLS_CA") || setting("TLS_CERT");
  const metadata = new grpc.Metadata();
  if (setting("TOKEN_FILE")) {
    if (!(tls || insecure || isOn("INSECURE") || isLoopback(target))) {
      throw new Error(
        `the token would travel to ${target} in the clear; set GPSERVE_CLIENT_TLS=1 or ` +
          "GPSERVE_CLIENT_TLS_CA, or pass --insecure if you trust the network",
      );
    }
    const token = String(contents("TOKEN_FILE")).trim();
    // gRPC's own complaint would quote the token.
    if (!/^[!-~]+$/.test(token)) throw new Error("the token file must hold one token, in ASCII");
    metadata.set("authorization", `Bearer ${token}`);
  }
  const credentials = tls
    ? grpc.credentials.createSsl(contents("TLS_CA"), contents("TLS_KEY"), contents("TLS_CERT"))
    : grpc.credentials.createInsecure();
  const client = new GpService(target, credentials, options);
  return {
    call: (method, request) => promisify(client[method]).call(client, request, metadata),
    close: () => client.close(),
  };
}
