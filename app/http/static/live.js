// Keeps a page current: fetches it again, swaps in the parts marked data-live, and redraws the charts.
"use strict";

(() => {
  const POLL_MS = { "on-alerts": 2000, slowly: 5000 }[document.body.dataset.refresh];
  const LEAST_GAP_MS = 500; // between refreshes, however fast alerts come
  const HOLD_MS = 5000;
  const shown = new Map(); // by a part's id, its HTML as the server last wrote it
  const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
  // Without any name and password that the address was opened with, which fetch would refuse.
  const here = new URL(location.pathname + location.search, location.origin);

  async function draw(chart) {
    const isNew = !chart.on;
    await firstlightCharts.draw(chart, JSON.parse(chart.dataset.figure));
    if (!isNew || chart.id !== "leaderboard") return;
    const follow = (row) => location.assign(JSON.parse(chart.dataset.links)[row]);
    chart.on("plotly_click", ({ points }) => follow(points[0].customdata));
    chart.addEventListener("click", ({ target }) => {
      const name = target.closest(".ytick");
      if (name) follow(name.__data__.x);
    });
  }

  let touchedAt = -Infinity;
  for (const type of ["pointermove", "keydown"]) document.addEventListener(type, () => (touchedAt = performance.now()));

  // Rows hold still for someone who is about to click or copy, but not for a pointer that was left there.
  function isInUse(part) {
    const selection = getSelection();
    const isSelected = !selection.isCollapsed && selection.containsNode(part, true);
    return performance.now() - touchedAt < HOLD_MS && (isSelected || part.querySelector(":is(li, tr):hover, :focus-visible"));
  }

  function swap(part, fresh) {
    const keys = new Set([...part.querySelectorAll("[data-key]")].map((row) => row.dataset.key));
    for (const row of fresh.querySelectorAll("[data-key]")) row.classList.toggle("new", !keys.has(row.dataset.key));
    const scrolled = [...part.querySelectorAll(".scroll, .alerts")].map((box) => [box.scrollLeft, box.scrollTop]);
    const [was, now] = [part, fresh].map((each) => each.querySelector("details"));
    if (was && now) now.open = was.open;
    part.replaceChildren(...fresh.childNodes);
    part.querySelectorAll(".scroll, .alerts").forEach((box, place) => box.scrollTo(...(scrolled[place] ?? [0, 0])));
  }

  function update(page) {
    for (const part of document.querySelectorAll("[data-live]")) {
      const fresh = page.getElementById(part.id);
      if (!fresh || shown.get(part.id) === fresh.innerHTML || isInUse(part)) continue;
      shown.set(part.id, fresh.innerHTML);
      swap(part, fresh);
    }
    for (const chart of document.querySelectorAll(".chart")) {
      const fresh = page.getElementById(chart.id);
      if (!fresh || fresh.dataset.figure === chart.dataset.figure) continue;
      Object.assign(chart.dataset, fresh.dataset);
      draw(chart);
    }
  }

  async function refresh() {
    const response = await fetch(here, { signal: AbortSignal.timeout(15000) }).catch(() => null);
    if (response?.status === 404) return location.reload(); // the user or item has been erased
    const html = response?.ok && (await response.text().catch(() => null));
    document.getElementById("offline").hidden = Boolean(html);
    if (html) update(new DOMParser().parseFromString(html, "text/html"));
  }

  // A hidden tab lets go of its stream, since a browser allows only six connections to one address.
  let stream, hurry;
  function listen() {
    stream?.close();
    if (document.hidden || document.body.dataset.refresh !== "on-alerts") return;
    stream = new EventSource(new URL("api/alerts/stream", here));
    stream.onmessage = stream.onopen = () => hurry();
  }

  async function keepCurrent() {
    const nextNews = () => new Promise((resolve) => (hurry = resolve));
    let news = nextNews();
    listen();
    document.addEventListener("visibilitychange", () => (listen(), hurry()));
    for (;;) {
      await Promise.race([news, pause(POLL_MS)]);
      news = nextNews();
      if (!document.hidden) await refresh();
      await pause(LEAST_GAP_MS);
    }
  }

  for (const part of document.querySelectorAll("[data-live]")) shown.set(part.id, part.innerHTML);
  document.querySelectorAll(".chart").forEach(draw);
  if (POLL_MS) keepCurrent();
})();
