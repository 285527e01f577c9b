#pragma once

#include <memory>

#include "core/api/evaluation.h"

namespace gpserve {

class ClassifierModel;
class DensityModel;

std::unique_ptr<Evaluator> EvaluatorOf(const ClassifierModel& model);
std::unique_ptr<Evaluator> EvaluatorOf(const DensityModel& model);

}  // namespace gpserve
