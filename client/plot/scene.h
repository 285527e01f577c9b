#pragma once

#include <optional>
#include <string>
#include <vector>

#include "client/commands/inquiry.h"
#include "client/evenly_spaced.h"
#include "client/plot/figure.h"

namespace gpserve::client {

// A predictor that a picture varies, and the values that it takes.
struct Axis {
  std::string column;
  Numbers values;
  bool dates = false;
  std::vector<std::string> categories = {};  // if it has any, the values count them from 0
  double knee = 0;                           // if positive, they are logarithmic beyond it

  // Makes it the figure's axis "x" or "y", before any layer is added.
  void LayAlong(std::string_view side, Figure& figure) const;
};

// The ends of FROM:TO, which may be numbers or dates.
std::pair<double, double> ParseRange(const std::string& text);

// What a picture is drawn from: a model, the values at which its predictors are held, and perhaps
// the rows of a file to lay over it.
class Scene {
 public:
  // The question's arguments are at most one file, and any number of COLUMN=VALUE.
  Scene(const Endpoint& endpoint, const Question& question);

  const v1::ModelInfo& model() const { return inquiry_.model(); }
  bool is_classifier() const { return inquiry_.is_classifier(); }
  bool has_target_of_dates() const;

  // Makes the figure's axis "x" or "y" span these values of the target, before any layer is added.
  void LayTargetAlong(std::string_view side, const Numbers& values, Figure& figure) const;

  // The predictors that were not typed: any time, and then the most relevant.
  const std::vector<std::string>& free_columns() const { return free_columns_; }

  // Spans FROM:TO, or else the training range, or the commonest categories. Unless it must be
  // `even`, a long tail gets a logarithmic scale.
  Axis AxisOf(const std::string& column, size_t points, const std::string& range, bool even) const;
  const v1::ColumnInfo& Predictor(const std::string& name) const;

  // Asks about every combination of the axes' values, the first axis varying fastest.
  template <typename Request>
  auto Ask(const Request& asked, const std::vector<Axis>& axes) const {
    Batch batch = Grid(axes);
    return inquiry_.connection().Call(inquiry_.Request(asked, batch));
  }

  // "p(y | x, z = 3)", for an event and the predictors that vary.
  std::string Title(const std::string& event, const std::vector<Axis>& axes) const;

  // A column of the file's first rows that have the categories that were typed, as the model reads
  // it. It is empty without a file.
  const v1::Column& Observed(const std::string& column);
  // Where those rows lie along an axis. Those of one category are spread out a little, in one way
  // for side 0 of a picture and in another for side 1.
  Numbers ObservedAlong(const Axis& axis, size_t side = 0);

  // Asks about the first of those rows. There must be some.
  v1::ConditionalDensityResponse AskOfObserved(const v1::ConditionalDensityRequest& asked,
                                               size_t most);

  v1::EvaluateResponse Evaluate();

 private:
  Batch Grid(const std::vector<Axis>& axes) const;
  void ReadObserved();

  Question about_file_;
  Inquiry inquiry_;
  std::vector<Assignment> held_;    // for each predictor, most relevant first
  std::vector<Assignment> chosen_;  // the categories and groups that were typed
  std::vector<std::string> free_columns_;
  std::optional<v1::Table> written_;  // the file's first rows
  v1::Table observed_;                // the same, once read
};

}  // namespace gpserve::client
