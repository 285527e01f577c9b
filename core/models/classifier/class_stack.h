#pragma once

#include "core/models/classifier/classifier.h"
#include "core/predict/stack.h"

namespace gpserve {

// What a stack of classifiers answers together. These are as those of one.

Matrix LogProbabilities(const Stack<Classifier>& stack, const InputBlock& block);
Matrix Band(const Stack<Classifier>& stack, const InputBlock& row, double mass);

// Its GP, or null.
const Classifier* GpOf(const Stack<Classifier>& stack);

}  // namespace gpserve
