#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "gpserve/v1/gpserve.pb.h"
#include "server/http/json_scanner.h"
#include "server/http/outputs.h"

// Tables and answers as the tensors of the Open Inference Protocol.
namespace gpserve::server {

// Each of the request's inputs is a column. Or a single matrix has, in order, the columns that
// `model` needs or all that it was fitted with. It takes the data of a request from
// ParseInferenceRequest.
absl::Status ReadTensors(Json& request, const v1::ModelInfo& model, Call& call, v1::Table& table);

// The response to a request, with the outputs that it names or else with all.
absl::StatusOr<std::string> WriteTensors(const Json& request, const Outputs& all, Call& call);

// The metadata of the inputs that a model needs, and of some outputs.
Json DescribeInputs(const v1::ModelInfo& model);
Json DescribeOutputs(const Outputs& all);

}  // namespace gpserve::server
