// Brings part of a page into line with a fresh copy. Elements are kept, and with them focus, selection and scrolling.
"use strict";

const firstlightMorph = (() => {
  const HOLD_MS = 5000;
  const ROW = ":is(li, tr)[data-key]";
  const VISITORS_OWN = ["open", "tabindex"]; // attributes
  const keyOf = (node) => node.id || node.dataset?.key || node.getAttribute?.("href");

  let touchedAt = -Infinity;
  for (const type of ["pointermove", "keydown"]) document.addEventListener(type, () => (touchedAt = performance.now()));

  // Rows hold still for someone who is about to click or copy, but not for a pointer that was left there.
  function isInUse(element) {
    if (!element.matches("ol, tbody") || performance.now() - touchedAt >= HOLD_MS) return false;
    const selection = getSelection();
    const isSelected = !selection.isCollapsed && selection.containsNode(element, true);
    return isSelected || element.querySelector(`${ROW}:hover, :focus-visible`);
  }

  function copyAttributes(old, fresh) {
    for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
      const value = fresh.getAttribute(name);
      if (VISITORS_OWN.includes(name) || value === old.getAttribute(name)) continue;
      if (value === null) old.removeAttribute(name);
      else old.setAttribute(name, value);
    }
  }

  function morph(old, fresh, isGentle) {
    if (old.nodeType !== Node.ELEMENT_NODE) {
      if (old.data !== fresh.data) old.data = fresh.data;
      return;
    }
    if (isGentle && isInUse(old)) return;
    copyAttributes(old, fresh);
    if (old.dataset.figure) return; // what is inside is Plotly's

    const spare = [...old.childNodes];
    const wanted = [...fresh.childNodes].map((child) => {
      const place = spare.findIndex((each) => each.nodeName === child.nodeName && keyOf(each) === keyOf(child));
      if (place < 0) {
        if (child.matches?.(ROW)) child.animate({ backgroundColor: ["var(--arrival)", "transparent"] }, 1600);
        return child;
      }
      const [kept] = spare.splice(place, 1);
      morph(kept, child, isGentle);
      return kept;
    });
    for (const node of spare) {
      // A row that has dropped off its list stays at the end for as long as the keyboard is on it.
      if (isGentle && node.matches?.(`${ROW}:has(:focus-visible)`)) wanted.push(node), node.classList.add("gone");
      else node.remove();
    }
    wanted.forEach((node, place) => old.childNodes[place] === node || old.insertBefore(node, old.childNodes[place] ?? null));
  }

  // Unless `isGentle`, nothing of the old is held on to, whatever the visitor is doing with it.
  return (old, fresh, isGentle) => {
    const focused = [];
    for (let node = document.activeElement; old.contains(node); node = node.parentElement) focused.push(node);
    morph(old, fresh, isGentle);
    // Moving an element blurs it. If it has gone, the next Tab goes on from what was around it.
    const nearest = focused.find((node) => node.isConnected);
    if (!nearest || nearest === document.activeElement) return;
    if (nearest !== focused[0]) nearest.tabIndex = -1;
    nearest.focus({ preventScroll: true });
  };
})();
