// The flame graph: drawing, pointing, zooming and the keys.
/* global byId, element, ScrollCanvas, tooltip, format, theme, CallTree, placeBoxes, sumTotals */
/* exported FlameGraph */
"use strict";

const FRAME_HEIGHT = 18;

class FlameGraph {
  constructor() {
    this.surface = new ScrollCanvas(byId("flame"), byId("flame-scroller"), () => this.draw());
    this.tree = null;
    this.zoom = { path: [], group: null };
    this.rows = [];
    this.current = null; // the box under the pointer, or the one with the keyboard focus
    const { canvas } = this.surface;
    canvas.addEventListener("pointermove", event => this.hover(event));
    canvas.addEventListener("pointerleave", () => this.leave());
    canvas.addEventListener("click", event => this.zoomTo(this.boxAt(event)));
    canvas.addEventListener("keydown", event => this.press(event));
    canvas.addEventListener("focus", () => this.moveTo(this.current || this.zoomedBox));
    byId("unzoom").addEventListener("click", () => this.unzoom());
  }

  get isZoomed() {
    return this.zoomed !== this.tree.top || this.zoom.group !== null;
  }

  get zoomedBox() {
    return this.rows[this.zoomed.depth][0];
  }

  // The zoom outlasts a change of selection, but not one of the tree's shape.
  show(tree, matches) {
    const old = this.tree;
    Object.assign(this, { tree, matches });
    if (tree !== old) {
      const sameShape = old && old.inverted === tree.inverted && old.merged === tree.merged;
      this.zoom = { path: sameShape ? this.zoom.path : [], group: null };
      this.place();
    }
    this.draw();
  }

  place() {
    this.placedWidth = this.surface.width;
    this.zoomed = this.tree.follow(this.zoom.path);
    this.rows = placeBoxes(this.tree, this.zoomed, this.zoom.group, this.placedWidth);
    this.current = null;
    byId("frame").textContent = this.isZoomed ? this.summaryOf(this.zoomedBox) : "";
    byId("unzoom").disabled = !this.isZoomed;
    this.showLegend();
  }

  showLegend() {
    const kinds = new Set();
    for (const row of this.rows) {
      for (const box of row) kinds.add(box.group ? "narrow" : box.branch.fn.kind);
    }
    const meanings = { ...format.kinds, narrow: "frames under a pixel" };
    const drawn = Object.keys(meanings).filter(kind => kinds.has(kind));
    byId("legend").replaceChildren(...drawn.map(kind => {
      const swatch = element("i");
      swatch.style.background = `var(--${kind})`;
      return element("span", "", swatch, meanings[kind]);
    }));
    byId("flame-hint").textContent =
      `${this.tree.inverted ? "Callers" : "Callees"} are below. Click to zoom.`;
  }

  draw() {
    if (!this.tree) return;
    if (this.surface.width !== this.placedWidth) this.place();
    const { surface } = this;
    const context = surface.begin(Math.max(this.rows.length, 3) * FRAME_HEIGHT);
    context.font = theme.font(11);
    if (!this.tree.top.total) {
      context.fillStyle = theme.colour("faint");
      context.fillText("There are no samples in this selection.", 4, FRAME_HEIGHT);
      return;
    }
    const letterWidth = context.measureText("m").width;
    const end = Math.min(this.rows.length, Math.ceil(surface.bottom / FRAME_HEIGHT));
    for (let depth = Math.floor(surface.top / FRAME_HEIGHT); depth < end; depth++) {
      const y = depth * FRAME_HEIGHT;
      for (const box of this.rows[depth]) this.drawBox(context, box, y, letterWidth);
    }
    if (this.current) {
      const { x, width } = this.current;
      context.globalAlpha = 1;
      context.strokeStyle = theme.colour("text");
      context.strokeRect(Math.round(x) + 0.5, FlameGraph.depthOf(this.current) * FRAME_HEIGHT + 0.5,
        Math.max(1, Math.round(x + width) - Math.round(x) - 2), FRAME_HEIGHT - 2);
    }
  }

  static depthOf(box) {
    return box.branch.depth + (box.group ? 1 : 0);
  }

  static nameOf({ group, branch }) {
    return group ? `[${format.count(group[1] - group[0], "narrow frame")}]` : branch.fn.name;
  }

  branchesOf({ group, branch }) {
    return group ? this.tree.children(branch).slice(...group) : [branch];
  }

  drawBox(context, box, y, letterWidth) {
    const PADDING = 4;
    const { matches } = this;
    const isHighlighted = matches &&
      this.branchesOf(box).some(branch => matches.highlighted[branch.fn.index]);
    const isFaded = !isHighlighted && (matches || box.isCaller);
    const x = Math.round(box.x);
    const width = Math.round(box.x + box.width) - x;
    // A group is only tinted, since its matches are a small part of its width.
    context.globalAlpha = isFaded || (isHighlighted && box.group) ? 0.45 : 1;
    if (isHighlighted) context.fillStyle = theme.colour("match");
    else context.fillStyle = box.group ? theme.colour("narrow") : theme.shade(box.branch.fn);
    context.fillRect(x, y, width > 2 ? width - 1 : width, FRAME_HEIGHT - 1);

    const name = FlameGraph.nameOf(box);
    const columns = Math.floor((width - 2 * PADDING) / letterWidth);
    if (columns < Math.min(3, name.length) || columns < 1) return;
    context.globalAlpha = isFaded || box.group ? 0.75 : 1;
    context.fillStyle = theme.colour("text");
    context.fillText(format.fit(name, columns), x + PADDING, y + FRAME_HEIGHT / 2, width - PADDING);
  }

  summaryOf(box) {
    return `${format.share(this.tree.costs, box.total)}: ${FlameGraph.nameOf(box)}`;
  }

  details(box) {
    const { costs, inverted } = this.tree;
    const samples = this.branchesOf(box).reduce((sum, branch) => sum + branch.samples, 0);
    const total = format.total(costs, box.total, samples);
    if (box.group) return [total, "Click to see them"];
    if (!box.branch.parent) return [total];
    const self = inverted ? 0 : box.total - sumTotals(this.tree.children(box.branch));
    return [total, self >= 1 && `Self ${format.share(costs, self)}`, format.place(box.branch.fn)];
  }

  boxAt(event) {
    const { x, y } = this.surface.pointOf(event);
    const row = this.rows[Math.floor(y / FRAME_HEIGHT)] || [];
    return row.find(box => box.total && x >= box.x && x < box.x + box.width) || null;
  }

  hover(event) {
    const box = this.boxAt(event);
    this.surface.canvas.style.cursor = box ? "pointer" : "";
    if (box) tooltip.show(event, FlameGraph.nameOf(box), this.details(box));
    else tooltip.hide();
    if (box !== this.current) this.moveTo(box);
  }

  leave() {
    tooltip.hide();
    this.moveTo(null);
  }

  moveTo(box) {
    this.current = box;
    const described = box || (this.isZoomed && this.zoomedBox);
    byId("frame").textContent = described ? this.summaryOf(described) : "";
    this.draw();
  }

  zoomTo(box) {
    if (!box) return;
    this.zoom = { path: CallTree.pathOf(box.branch), group: box.group };
    tooltip.hide();
    this.place();
    this.draw();
    this.walkTo(this.zoomedBox);
  }

  unzoom() {
    this.zoomTo(this.rows[0][0]);
    this.moveTo(null);
  }

  walkTo(box) {
    if (!box) return;
    const top = FlameGraph.depthOf(box) * FRAME_HEIGHT;
    this.surface.reveal(top, top + 2 * FRAME_HEIGHT);
    this.moveTo(box);
  }

  press(event) {
    const box = this.current || this.zoomedBox;
    const depth = FlameGraph.depthOf(box);
    const [row, below = []] = this.rows.slice(depth, depth + 2);
    const action = {
      ArrowLeft: () => this.walkTo(row[row.indexOf(box) - 1]),
      ArrowRight: () => this.walkTo(row[row.indexOf(box) + 1]),
      ArrowUp: () => this.walkTo(box.parent),
      ArrowDown: () => this.walkTo(below.find(child => child.parent === box)),
      Enter: () => this.zoomTo(box),
      Backspace: () => this.zoomTo(this.zoom.group ? this.zoomedBox : this.zoomedBox.parent),
    }[event.key];
    if (!action || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    tooltip.hide();
    action();
  }
}
