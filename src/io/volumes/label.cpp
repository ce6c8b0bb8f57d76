#include "io/volumes/label.hpp"

#include <cmath>
#include <nlohmann/json.hpp>

#include "core/fail.hpp"
#include "io/images/formats.hpp"
#include "io/images/mark.hpp"

namespace voxray {
namespace {

using Json = nlohmann::ordered_json;
using Triple = std::array<double, 3>;

/// Rounded, because MetaImage's readers stop at 500 characters a line.
Triple rounded(Vec3 axis) {
  return {std::round(axis.x * 1e9) / 1e9, std::round(axis.y * 1e9) / 1e9, std::round(axis.z * 1e9) / 1e9};
}

Label label_of(const Json& json) {
  Axes axes;
  if (json.contains("axes")) {
    const auto [x, y, z] = json["axes"].get<std::array<Triple, 3>>();
    axes = {{x[0], x[1], x[2]}, {y[0], y[1], y[2]}, {z[0], z[1], z[2]}};
  }
  Shape shape{};
  for (int axis = 0; axis < 3; ++axis)
    if (const Json& size = json.at("shape").at(axis); size.is_number_integer()) shape[axis] = size;
  Label label{.info = {.grid = Grid(shape, json.at("voxel").get<Triple>(), json.at("center").get<Triple>(), axes),
                       .lengths_in_pixels = json.at("unit") == "pixel",
                       .handedness_confirmed = json.value("handedness", "") == "confirmed",
                       .projections = json.at("voxray") == "projections"},
              .dtype = dtype_named(json.at("dtype").get<std::string>()),
              .reversed = json.value("reversed", false),
              .prefix = json.value("prefix", ""),
              .job = json.value("job", "")};
  if (json.contains("value_scale")) label.mapping = Mapping{json["value_scale"], json.at("value_offset")};
  return label;
}

}  // namespace

Vec3 Label::origin() const { return info.grid.position({0, 0, reversed ? shape()[0] - 1.0 : 0.0}); }

Axes Label::axes() const {
  Axes axes = info.grid.axes();
  if (reversed) axes.z = Vec3{} - axes.z;  // Plain negation would print zeros as -0.
  return axes;
}

std::array<double, 3> Label::offset() const {
  return {dot(origin(), axes().z), dot(origin(), axes().y), dot(origin(), axes().x)};
}

std::string Label::mark() const {
  Json json{{"voxray", info.projections ? "projections" : "volume"},
            {"shape", shape()},
            {"dtype", name_of(dtype)},
            {"unit", info.unit()},
            {"voxel", voxel()},
            {"center", info.grid.center()}};
  if (const Axes& axes = info.grid.axes(); axes != Axes{})
    json["axes"] = {rounded(axes.x), rounded(axes.y), rounded(axes.z)};
  if (!info.projections) json["handedness"] = info.handedness();
  if (mapping) json.update({{"value_scale", mapping->scale}, {"value_offset", mapping->offset}});
  if (reversed) json["reversed"] = true;
  if (!prefix.empty()) json["prefix"] = prefix;
  if (!job.empty()) json["job"] = job;
  return json.dump();
}

std::optional<Label> read_label(const Path& path) {
  const std::string mark = mark_of(path);
  if (mark.find(R"("shape")") == std::string::npos) return {};
  try {
    Label label = label_of(Json::parse(mark));
    check_shape(label.shape(), path);
    return label;
  } catch (const std::exception& error) {
    fail("the description in {} is damaged: {}", path.string(), error.what());
  }
}

}  // namespace voxray
