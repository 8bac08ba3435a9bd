#include <nlohmann/json.hpp>

#include "viz/assets.h"
#include "viz/scene.h"
#include "viz/strings.h"

// page/model.js reads what this writes.
namespace sdfuse::core::viz {
namespace {

using Json = nlohmann::json;

std::string printable_lines(std::string_view text) {
  std::string result;
  for (std::size_t end = 0; (end = text.find('\n')) != std::string_view::npos; text.remove_prefix(end + 1)) {
    result += printable(text.substr(0, end)) + "\n";
  }
  return result + printable(text);
}

// The script knows the defaults, and large programs are mostly those.
Json without_empty(Json object) {
  for (auto entry = object.begin(); entry != object.end();) {
    const bool is_empty = entry->is_string() ? entry->get_ref<const std::string&>().empty() : entry->empty();
    entry = is_empty ? object.erase(entry) : std::next(entry);
  }
  return object;
}

Json json_of(const Rect& rect) { return {rect.x, rect.y, rect.width, rect.height}; }

Json json_of(const Box& box, const Rect& rect) {
  return without_empty({{"shape", shape_name(box.shape)},
                        {"rect", json_of(rect)},
                        {"label", box.label},
                        {"caption", box.caption},
                        {"text", box.text},
                        {"containers", box.containers},
                        {"reads", box.reads},
                        {"writes", box.writes},
                        {"origins", box.origins},
                        {"kernels", box.kernels},
                        {"sheet", box.sheet ? Json(*box.sheet) : Json()}});
}

Json json_of(const Edge& edge, const Route& route) {
  std::vector<int> curve;
  for (const auto& [x, y] : route.curve) curve.insert(curve.end(), {x, y});
  return without_empty({{"from", edge.from},
                        {"to", edge.to},
                        {"curve", curve},
                        {"label", edge.label},
                        {"rect", edge.label.empty() ? Json() : json_of(route.label)},
                        {"containers", edge.containers}});
}

Json json_of(const Sheet& sheet, const SheetLayout& layout) {
  Json json = {{"width", layout.width}, {"height", layout.height}, {"boxes", Json::array()}, {"edges", Json::array()}};
  for (std::size_t i = 0; i < sheet.boxes.size(); ++i)
    json["boxes"].push_back(json_of(sheet.boxes[i], layout.boxes[i]));
  for (std::size_t i = 0; i < sheet.edges.size(); ++i)
    json["edges"].push_back(json_of(sheet.edges[i], layout.routes[i]));
  return json;
}

Json json_of(const Pane& pane, const Graphviz& graphviz) {
  Json json = {{"title", pane.title},
               {"figures",
                {{"kernels", std::to_string(pane.launch_sites)},
                 {"temporary", bytes_text(pane.temporary_bytes)},
                 {"traffic", bytes_text(pane.traffic_bytes)}}},
               {"sheets", Json::array()},
               {"kernels", Json::array()}};
  const std::vector<SheetLayout> layouts = lay_out_folded(pane.diagram, graphviz);
  for (std::size_t i = 0; i < layouts.size(); ++i) json["sheets"].push_back(json_of(pane.diagram[i], layouts[i]));
  for (const auto& [name, code, origins] : pane.kernels) {
    json["kernels"].push_back({{"name", printable(name)}, {"code", printable_lines(code)}, {"origins", origins}});
  }
  return json;
}

Json json_of(const Note& note) {
  const Remark& remark = note.remark;
  Json json = {{"rule", name_of(remark.rule)},
               {"message", printable(remark.message)},
               {"bytes", remark.bytes > 0 ? bytes_text(remark.bytes) : ""},
               {"origins", Json::array()}};
  for (const Origin& origin : remark.nodes) json["origins"].push_back(origin.id);
  if (!remark.refusal) return json;
  Json accesses = Json::array();
  for (const auto& [text, origin] : remark.refusal->accesses) {
    accesses.push_back({{"text", printable(text)}, {"origin", origin.id}});
  }
  json["refusal"] = {{"reason", name_of(remark.refusal->reason)},
                     {"why", printable(note.why)},
                     {"accesses", std::move(accesses)},
                     {"witness", printable(remark.refusal->witness)},
                     {"remedy", printable(note.remedy)}};
  return json;
}

Json json_of(const Scene& scene, const Graphviz& graphviz) {
  Json json = {{"program", printable(scene.program)},
               {"setting", printable(scene.setting)},
               {"unfold", scene.unfold},
               {"panes", Json::array()},
               {"remarks", Json::array()},
               {"lines", Json::object()}};
  for (const Pane& pane : scene.panes) json["panes"].push_back(json_of(pane, graphviz));
  for (const Note& note : scene.notes) json["remarks"].push_back(json_of(note));
  for (const auto& [origin, line] : scene.lines) {
    const std::string file = line.location.file ? *line.location.file : "";
    json["lines"][std::to_string(origin)] = {printable(file.substr(file.rfind('/') + 1)), line.location.line,
                                             printable(line.text)};
  }
  return json;
}

// Without a `<`, nothing in the data can end its script element or open a comment.
std::string inert(const std::string& json) {
  std::string text;
  for (const char letter : json) text += letter == '<' ? std::string_view("\\u003c") : std::string_view(&letter, 1);
  return text;
}

}  // namespace

std::string to_html(const Scene& scene, const Graphviz& graphviz) {
  std::string page(page_markup());
  const auto fill = [&](std::string_view mark, const std::string& content) {
    page.replace(page.find(mark), mark.size(), content);
  };
  fill("<!--styles-->", "<style>\n" + page_styles() + "</style>");
  fill("<!--script-->", "<script type=\"module\">\n" + page_script() + "</script>");
  fill("<!--scene-->",
       R"(<script type="application/json" id="scene">)" + inert(json_of(scene, graphviz).dump()) + "</script>");
  return page;
}

}  // namespace sdfuse::core::viz
