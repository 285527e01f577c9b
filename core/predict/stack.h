#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "core/data/record_indices.h"
#include "core/data/record_reader.h"
#include "core/predict/input_block.h"

namespace gpserve {

// A mixture of models of one target, with weights for each kind of asked row. The first member is
// the baseline, which ignores the features.
template <typename Model>
struct Stack {
  struct Member {
    Model model;
    std::vector<Index> features = {};  // that it sees, unless it sees them all
    std::array<double, kRowKinds> weights = {};

    double weight(RowKind kind) const { return weights[static_cast<size_t>(kind)]; }

    // Returns ask(the block, with just those features).
    template <typename Ask>
    auto Seeing(const InputBlock& block, const Ask& ask) const {
      return features.empty() ? ask(block) : ask(block.WithFeatures(features));
    }

    Record Save() const {
      return RecordOf("model", model, "features", IndicesToSave(features), "weights", weights);
    }
  };

  static Stack Load(RecordReader saved, Index dimensions) {
    Stack stack;
    std::array<double, kRowKinds> totals = {};
    for (const RecordReader& each : saved.Children("members")) {
      const std::vector<Index> features = ReadIndices(each, "features", dimensions);
      Member& member = stack.members.emplace_back(
          Model::Load(each.Child("model"), features.empty() ? dimensions : std::ssize(features)),
          features);
      for (size_t kind = 0; const double weight : each.Array("weights", kRowKinds)) {
        RecordReader::Require(weight >= 0, "weights");
        member.weights[kind] = weight;
        totals[kind++] += weight;
      }
    }
    for (const double total : totals) RecordReader::Require(std::abs(total - 1) < 1e-9, "weights");
    RecordReader::Require(stack.members.front().features.empty(), "features");
    return stack;
  }

  Record Save() const { return RecordOf("members", members); }

  const Model& baseline() const { return members.front().model; }

  // Those that have weight.
  std::vector<const Member*> MembersFor(RowKind kind) const {
    std::vector<const Member*> found;
    for (const Member& member : members) {
      if (member.weight(kind) > 0) found.push_back(&member);
    }
    return found;
  }

  // The last model that sees all the features and has some ability, or null. It may have no weight.
  template <typename Has>
  const Model* Find(const Has& has) const {
    const auto found = std::find_if(members.rbegin(), members.rend(), [&](const Member& member) {
      return member.features.empty() && has(member.model);
    });
    return found == members.rend() ? nullptr : &found->model;
  }

  std::vector<Member> members;
};

}  // namespace gpserve
