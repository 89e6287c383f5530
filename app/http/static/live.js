// Keeps a page current: fetches it again, takes in what changed, and says so when that fails.
"use strict";

(() => {
  const POLL_MS = 3000;
  const RETRY_MS = 1000;
  const LEAST_GAP_MS = 500; // between refreshes, however fast alerts come
  const REST = 20; // a page that is slow to make, such as a search, is left for this many times as long
  const PATIENCE_MS = 15000;
  const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
  // Without any name and password that the address was opened with, which fetch would refuse.
  const here = new URL(location.pathname + location.search, location.origin);
  const main = document.querySelector("main");

  const load = (src) =>
    new Promise((onload, onerror) => document.head.append(Object.assign(document.createElement("script"), { src, onload, onerror })));

  // Plotly is large, and most pages have no chart.
  let charting;
  const drawn = new WeakMap();
  async function drawCharts() {
    for (const holder of main.querySelectorAll("[data-figure]")) {
      charting ??= load("static/plotly.js").then(() => load("static/charts.js"));
      if (!(await charting.catch(() => (charting = null)))) return;
      if (drawn.get(holder) === holder.dataset.figure) continue;
      drawn.set(holder, holder.dataset.figure);
      firstlightCharts.draw(holder.querySelector(".chart"), JSON.parse(holder.dataset.figure));
    }
  }

  function update(page) {
    // The mark changes with every erasure, after which no row may linger.
    const isGentle = main.dataset.erasures === page.querySelector("main").dataset.erasures;
    for (const part of ["#phase", "#problems", "main"]) {
      firstlightMorph(document.querySelector(part), page.querySelector(part), isGentle);
    }
    document.title = page.title;
    drawCharts();
  }

  // Gives the page, whatever its status, or else the trouble in words.
  async function fetchPage() {
    // Asked for anything else, the engine refuses in JSON, and the page keeps what it has.
    const headers = { "X-Requested-With": "fetch", Accept: main.querySelector("#refused") ? "text/html" : "*/*" };
    let response, text;
    try {
      response = await fetch(here, { headers, signal: AbortSignal.timeout(PATIENCE_MS) });
      text = await response.text();
    } catch {
      return { trouble: "No answer from the engine. It may be stopped or restarting." };
    }
    const page = new DOMParser().parseFromString(text, "text/html");
    if (page.querySelector("main[data-erasures]")) return { page };
    if (response.status === 401) return { trouble: "The engine no longer accepts your token.", needsToken: true };
    try {
      return { trouble: `The engine refused to update this page: ${JSON.parse(text).detail.toString()}.` };
    } catch {
      return { trouble: `This page could not be updated: the answer had status ${response.status}, and was not the page.` };
    }
  }

  let updatedAt = new Date();
  function showTrouble(trouble, needsToken) {
    const words = document.querySelector("#trouble span");
    const said = trouble ? `${trouble} What is shown is from ${updatedAt.toLocaleTimeString()}.` : "";
    if (words.textContent !== said) words.textContent = said; // or a screen reader would say it again
    document.querySelector("#trouble").hidden = !trouble;
    document.querySelector("#trouble a").hidden = !needsToken;
  }

  // The stream tells at once of an alert, and of the engine's end. A hidden tab lets go of it, since a browser
  // allows only six connections to one address.
  let stream, hurry;
  function listen(isWanted) {
    if (!isWanted) stream = stream?.close();
    if (!isWanted || stream) return;
    stream = new EventSource(new URL("api/alerts/stream", here));
    stream.onmessage = () => main.querySelector("#alerts") && hurry();
    stream.onerror = () => {
      if (stream.readyState !== EventSource.CLOSED) hurry(); // which it is after a refusal
      listen(false);
    };
  }

  async function keepCurrent() {
    const nextNews = () => new Promise((resolve) => (hurry = resolve));
    let news = nextNews();
    let waitMs = POLL_MS;
    listen(!document.hidden);
    document.addEventListener("visibilitychange", () => (listen(false), hurry()));
    for (;;) {
      await Promise.race([news, pause(waitMs)]);
      news = nextNews();
      if (document.hidden) continue;
      const beganAt = performance.now();
      const { page, trouble, needsToken } = await fetchPage();
      waitMs = page ? Math.max(POLL_MS, Math.min(REST * (performance.now() - beganAt), PATIENCE_MS)) : RETRY_MS;
      if (page) update(page), (updatedAt = new Date());
      showTrouble(trouble, needsToken);
      listen(page && !document.hidden);
      await pause(LEAST_GAP_MS);
    }
  }

  drawCharts();
  keepCurrent();
})();
