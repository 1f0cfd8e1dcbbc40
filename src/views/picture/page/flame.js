// The flame graph: drawing, pointing, zooming and the keys.
/* global byId, element, ScrollCanvas, tooltip, format, theme, CallTree, placeBoxes, sumTotals */
/* exported FlameGraph */
"use strict";

const FRAME_HEIGHT = 18;

class FlameGraph {
  // With a `diff`, frames are coloured and described by their change.
  constructor(diff, change) {
    this.surface = new ScrollCanvas(byId("flame"), byId("flame-scroller"), () => this.draw());
    Object.assign(this, { diff, change, tree: null, rows: [] });
    this.current = null; // the box under the pointer, or the one with the keyboard focus
    this.pointer = null; // its last event, while it rests on the graph
    const { canvas, scroller } = this.surface;
    canvas.addEventListener("pointermove", event => this.hover(event));
    canvas.addEventListener("pointerleave", () => this.leave());
    // After the first click of a double click, another frame may be under the pointer.
    canvas.addEventListener("click", event => event.detail > 1 || this.zoomTo(this.boxAt(event)));
    canvas.addEventListener("keydown", event => this.press(event));
    canvas.addEventListener("focus", () => this.moveTo(this.current || this.zoomedBox));
    scroller.addEventListener("scroll", () => this.pointer && this.hover(this.pointer));
    byId("unzoom").addEventListener("click", () => this.zoomTo(this.rows[0][0]));
    byId("open").addEventListener("click", () => {
      this.change({ picked: this.zoomed.fn });
      byId("details").scrollIntoView({ block: "nearest" });
    });
  }

  get isZoomed() {
    return this.zoomed !== this.tree.top || this.group !== null;
  }

  get zoomedBox() {
    return this.rows[this.zoomed.depth][0];
  }

  get hasMatch() {
    return Boolean(this.widestMatch);
  }

  show(tree, matches, zoom) {
    const old = { tree: this.tree, matches: this.matches, zoom: this.zoom };
    Object.assign(this, { tree, matches, zoom });
    const isMoved = tree !== old.tree || zoom !== old.zoom;
    if (isMoved) this.place();
    else this.findWidestMatch();
    this.draw();
    if (tree !== old.tree || (isMoved && !this.isZoomed)) this.revealBranching();
    if (isMoved && this.isZoomed) this.revealRow(this.zoomed.depth);
    if (matches !== old.matches || tree !== old.tree) this.revealMatch();
    this.draw();
  }

  place() {
    const { tree, zoom: { path, group } } = this;
    this.placedWidth = this.surface.width;
    this.zoomed = tree.follow(path);
    // An address may name a group that this tree lacks.
    const fits = group && group.every(Number.isInteger) && this.zoomed.depth === path.length &&
      group[0] >= 0 && group[0] < group[1] && group[1] <= tree.children(this.zoomed).length;
    this.group = fits ? group : null;
    this.rows = placeBoxes(tree, this.zoomed, this.group, this.placedWidth);
    this.pointer = null;
    this.describe(null);
    this.findWidestMatch();
    byId("unzoom").disabled = !this.isZoomed;
    this.showLegend();
  }

  // Of equally wide matches it takes the highest, unless that is only a caller of the zoomed frame.
  findWidestMatch() {
    let best = null;
    for (const box of this.matches ? this.rows.flat() : []) {
      if (box.group || !this.matches.highlighted[box.branch.fn.index]) continue;
      if (!best || best.isCaller || box.width > best.width) best = box;
    }
    this.widestMatch = best;
  }

  // Unless the row and its first callees are in view, scrolls it into the upper third.
  revealRow(depth) {
    const { scroller } = this.surface;
    const top = depth * FRAME_HEIGHT;
    const bottom = Math.min(depth + 4, this.rows.length) * FRAME_HEIGHT;
    if (top >= scroller.scrollTop && bottom <= scroller.scrollTop + scroller.clientHeight) return;
    scroller.scrollTop = top - Math.floor(scroller.clientHeight / FRAME_HEIGHT / 3) * FRAME_HEIGHT;
  }

  revealMatch() {
    if (this.widestMatch) this.revealRow(this.widestMatch.branch.depth);
  }

  // Scrolls past the callers that most stacks share, such as start-up code, if they fill the view.
  revealBranching() {
    const SHARED = 2 / 3;
    const { scroller, width } = this.surface;
    const depth = this.rows.findIndex(row => row.every(box => box.width < SHARED * width));
    const shared = this.tree.inverted ? 0 : (depth < 0 ? this.rows.length : depth);
    const third = Math.floor(scroller.clientHeight / FRAME_HEIGHT / 3);
    scroller.scrollTop = shared > 2 * third ? (shared - third) * FRAME_HEIGHT : 0;
  }

  showLegend() {
    const kinds = new Set();
    for (const row of this.rows) {
      for (const box of row) kinds.add(box.group ? "narrow" : box.branch.fn.kind);
    }
    const meanings = this.diff ? this.diff.meanings :
      { ...format.kinds, narrow: "frames under a pixel" };
    const drawn = Object.keys(meanings).filter(kind => this.diff || kinds.has(kind));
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
    const isFaded = !isHighlighted && (this.hasMatch || box.isCaller);
    const x = Math.round(box.x);
    const width = Math.round(box.x + box.width) - x;
    // A group is only tinted, since its matches are a small part of its width.
    context.globalAlpha = isFaded || (isHighlighted && box.group) ? 0.45 : 1;
    context.fillStyle = this.colourOf(box, isHighlighted);
    context.fillRect(x, y, width > 2 ? width - 1 : width, FRAME_HEIGHT - 1);

    const name = FlameGraph.nameOf(box);
    const columns = Math.floor((width - 2 * PADDING) / letterWidth);
    if (columns < Math.min(3, name.length) || columns < 1) return;
    context.globalAlpha = isFaded || box.group ? 0.75 : 1;
    context.fillStyle = theme.colour("text");
    const label =
      box.group ? format.fit(name, columns) : format.fitFunction(box.branch.fn, columns);
    context.fillText(label, x + PADDING, y + FRAME_HEIGHT / 2, width - PADDING);
  }

  // In a diff a match keeps the colour of its change, and stands out because the others fade.
  colourOf({ group, branch }, isHighlighted) {
    if (this.diff && !group) return this.diff.colourOf(this.tree, branch);
    if (isHighlighted) return theme.colour("match");
    return group ? theme.colour("narrow") : theme.shade(branch.fn);
  }

  summaryOf(box) {
    if (this.diff && !box.group) {
      const change = this.diff.changeOf(this.tree, box.branch);
      return `${this.diff.describe(change)}: ${box.branch.fn.name}`;
    }
    return `${format.share(this.tree.costs, box.total)}: ${FlameGraph.nameOf(box)}`;
  }

  // A branch of an inverted tree has the self cost of its first function, by way of these callers.
  static invertedCost(branch, cost) {
    if (branch.depth === 1) return `Self ${cost}`;
    let leaf = branch;
    while (leaf.depth > 1) leaf = leaf.parent;
    return `${cost} in ${format.fit(leaf.fn.name, 60)}, called this way`;
  }

  details(box) {
    const { tree, diff } = this;
    const { costs, inverted } = tree;
    const { branch, group } = box;
    const samples = this.branchesOf(box).reduce((sum, own) => sum + own.samples, 0);
    const change = diff && !group && diff.changeOf(tree, branch);
    const cost = change ? diff.describe(change) : format.cost(costs, box.total, samples);
    if (group) return [cost, "Click to see them"];
    const lines =
      [inverted && branch.parent ? FlameGraph.invertedCost(branch, cost) : `Total ${cost}`];
    if (change) lines.push(diff.describeNoise(change));
    if (!branch.parent) return lines;
    const self = inverted || diff ? 0 : box.total - sumTotals(tree.children(branch));
    return [...lines, self >= 1 && `Self ${format.share(costs, self)}`, format.place(branch.fn)];
  }

  boxAt(event) {
    const { x, y } = this.surface.pointOf(event);
    const row = this.rows[Math.floor(y / FRAME_HEIGHT)] || [];
    return row.find(box => box.total && x >= box.x && x < box.x + box.width) || null;
  }

  hover(event) {
    this.pointer = event;
    const box = this.boxAt(event);
    this.surface.canvas.style.cursor = box ? "pointer" : "";
    if (box) tooltip.show(event, FlameGraph.nameOf(box), this.details(box));
    else tooltip.hide();
    if (box !== this.current) this.moveTo(box);
  }

  leave() {
    this.pointer = null;
    tooltip.hide();
    this.moveTo(null);
  }

  // The line below the graph is about the current box, or else the zoomed one.
  describe(box) {
    this.current = box;
    const described = box || (this.isZoomed && this.zoomedBox);
    byId("frame").textContent = described ? this.summaryOf(described) : "";
    const isFunction = described && !described.group && described.branch.fn.kind !== "thread";
    this.described = isFunction ? described.branch.fn : null;
    byId("open").disabled = !this.isZoomed || this.zoomed.fn.kind === "thread";
  }

  moveTo(box) {
    this.describe(box);
    this.draw();
  }

  open() {
    if (this.described) this.change({ picked: this.described });
  }

  zoomTo(box) {
    if (!box) return;
    this.change({ zoom: { path: CallTree.pathOf(box.branch), group: box.group } });
    if (document.activeElement === this.surface.canvas) this.moveTo(this.zoomedBox);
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
      Backspace: () => this.zoomTo(this.group ? this.zoomedBox : this.zoomedBox.parent),
    }[event.key];
    if (!action || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    tooltip.hide();
    this.pointer = null;
    action();
  }
}
