// Elements, canvases and the tooltip. Text reaches the page only as text nodes, never as markup.
/* exported byId, element, setPressed, activate, ItemList, ScrollCanvas, tooltip */
"use strict";

function byId(id) {
  return document.getElementById(id);
}

function element(tag, className, ...children) {
  const created = document.createElement(tag);
  if (className) created.className = className;
  created.append(...children);
  return created;
}

function setPressed(button, pressed) {
  button.setAttribute("aria-pressed", pressed);
}

// Makes a row work like a button. The second click of a double click would undo the first.
function activate(row, action) {
  row.addEventListener("click", event => event.detail > 1 || action());
  row.addEventListener("keydown", event => {
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    action();
  });
}

// A list that is one stop for Tab, however long it is. The arrows, Home and End move within it.
class ItemList {
  constructor(holder) {
    this.holder = holder;
    holder.addEventListener("focusin", ({ target }) => this.stopAt(target));
    holder.addEventListener("keydown", event => {
      const next = {
        ArrowDown: event.target.nextSibling,
        ArrowUp: event.target.previousSibling,
        Home: holder.firstChild,
        End: holder.lastChild,
      }[event.key];
      if (next === undefined) return;
      event.preventDefault();
      if (next) next.focus();
    });
  }

  fill(items) {
    const list = document.createDocumentFragment();
    for (const item of items) {
      item.tabIndex = -1;
      list.append(item);
    }
    this.holder.replaceChildren(list);
    this.stopAt(this.holder.firstChild);
  }

  stopAt(item) {
    if (this.stop) this.stop.tabIndex = -1;
    this.stop = item;
    if (item) item.tabIndex = 0;
  }
}

// A canvas for a drawing of any height. It holds only the part that is scrolled into view.
class ScrollCanvas {
  constructor(canvas, scroller, redraw) {
    this.canvas = canvas;
    this.scroller = scroller;
    this.context = canvas.getContext("2d");
    new ResizeObserver(() => requestAnimationFrame(redraw)).observe(scroller);
    scroller.addEventListener("scroll", redraw);
  }

  get width() {
    return this.canvas.clientWidth;
  }

  // Clears the canvas, and returns a context in the whole drawing's coordinates.
  begin(fullHeight) {
    const { canvas, context, scroller } = this;
    canvas.parentNode.style.height = `${fullHeight}px`;
    const height = Math.min(fullHeight, scroller.clientHeight);
    const scale = window.devicePixelRatio;
    canvas.style.height = `${height}px`;
    canvas.width = Math.round(this.width * scale);
    canvas.height = Math.round(height * scale);
    this.top = Math.min(scroller.scrollTop, fullHeight - height);
    this.bottom = this.top + height;
    context.setTransform(scale, 0, 0, scale, 0, -Math.round(this.top * scale));
    context.textBaseline = "middle";
    return context;
  }

  pointOf(event) {
    const box = this.canvas.getBoundingClientRect();
    return { x: event.clientX - box.left, y: event.clientY - box.top + this.top };
  }

  reveal(top, bottom) {
    const { scroller } = this;
    const least = bottom - scroller.clientHeight;
    scroller.scrollTop = Math.min(top, Math.max(scroller.scrollTop, least));
  }
}

const tooltip = {
  show(event, title, lines) {
    const GAP = 14;
    const box = byId("tooltip");
    box.replaceChildren(element("div", "code", title),
      ...lines.filter(Boolean).map(line => element("div", "", line)));
    box.hidden = false;
    const x = Math.min(event.clientX + GAP, window.innerWidth - box.offsetWidth - GAP);
    const fitsBelow = event.clientY + GAP + box.offsetHeight < window.innerHeight;
    const y = event.clientY + (fitsBelow ? GAP : -GAP - box.offsetHeight);
    box.style.transform = `translate(${Math.max(0, Math.round(x))}px, ${Math.max(0, y)}px)`;
  },

  hide() {
    byId("tooltip").hidden = true;
  },
};
