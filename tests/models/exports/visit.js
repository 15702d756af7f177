// Changes the controls of the page in each frame, and writes down what it then shows.
function visit(page, cells) {
  const all = selector => [...page.document.querySelectorAll(selector)];
  const texts = selector => all(selector).map(element => element.textContent);
  const look = () => ({
    settings: all("[name=value]").map(control => control.selectedOptions?.[0]?.text ?? control.value),
    answers: texts(".answer b"), intervals: texts(".answer small span"), outputs: texts("output"),
    lines: all("polyline").map(line => line.getAttribute("points")), shaded: all(".far").length,
  });
  // The band of the key that each corner of the contour is painted in, from the bottom left.
  const corners = all("canvas").flatMap(canvas =>
    [[0, canvas.height - 1], [canvas.width - 1, canvas.height - 1], [0, 0]].map(pixel => {
      const colour = canvas.getContext("2d").getImageData(...pixel, 1, 1).data.slice(0, 3);
      const at = all(".key span").findIndex(({style}) =>
        style.borderColor.match(/\d+/g).every((channel, k) => Math.abs(channel - colour[k]) <= 1));
      return texts(".key span").slice(at, at + 2).map(Number);
    }));
  const change = (control, value) => {
    control.value = value;
    control.dispatchEvent(new Event("input", {bubbles: true}));
    return look();
  };
  const [slider] = all("[type=range]"), [box] = all("[type=number]");
  const end = +slider.value == +slider.min ? slider.max : slider.min;
  const looks = [look(), change(slider, end), change(box, -1e3), change(box, "")];
  page.redraw(); // here, unlike in an event, an error ends the visit
  const {columns, warningOf} = page.predict(cells);
  const answers = Object.entries(columns).map(([name, values]) => [name, [...values]]);
  answers.push(["warning", cells[0].map((_, row) => warningOf(row) && `input ${warningOf(row)}`)]);
  const labels = texts(".input label > span");
  return {looks, corners, labels, answers: Object.fromEntries(answers), images: all("img").length};
}
onload = () => {
  const visits = CELLS.map((cells, at) => visit(frames[at], cells));
  document.body.textContent = JSON.stringify(visits);
};
