// The page's loop: fetch a view twice a second, and say so when no fresh one comes.

import { byId, fillButtons } from "./dom.js";
import { checkPanel, checksPanel, stripPanel, trialPanel } from "./fieldwork.js";
import { drawBanner, drawInstrument } from "./instrument.js";
import { menuPanel, noticesPanel, predictionsPanel, signalPanel } from "./menu.js";
import { open, send } from "./panel.js";
import { choices, choose, get, loadWords, say, wording } from "./runtime.js";
import { sound } from "./tone.js";

const POLL_MS = 500;
let watchdog;
let expires = 0;
let lastAlerts = null;
let polls = 0;
let nextPoll;

const menu = () => ({ name: "menu", icon: "menu", caption: say("button.menu"), press: () => open(menuPanel) });

function adviceButtons({ snooze, unweighed, can_check }) {
  const weigh = unweighed === null ? checksPanel : checkPanel(unweighed);
  return [
    {
      name: "snooze",
      icon: snooze ? "bell" : "snooze",
      caption: snooze || say("button.snooze"),
      chosen: snooze,
      press: send("snooze", { on: !snooze }),
    },
    { name: "drop", icon: "pan", caption: say("button.drop"), disabled: !can_check, press: send("checks/drop") },
    {
      name: "weigh",
      icon: "weigh",
      caption: unweighed === null ? say("menu.checks") : say("button.weigh", { number: unweighed }),
      chosen: unweighed !== null,
      disabled: !can_check,
      press: () => open(weigh),
    },
    menu(),
  ];
}

function trialButtons({ trial: { measuring, next }, unweighed }) {
  return [
    measuring
      ? { name: "end", icon: "stop", caption: say("button.end"), chosen: true, press: send("trial/end") }
      : { name: "start", icon: "start", caption: say("button.start"), disabled: next === null, press: send("trial/start") },
    {
      name: "weigh",
      icon: "weigh",
      caption: say("button.weigh", { number: unweighed ?? "" }),
      chosen: unweighed !== null,
      disabled: unweighed === null,
      press: () => open(stripPanel(unweighed)),
    },
    { name: "strips", icon: "strips", caption: say("button.strips"), press: () => open(trialPanel) },
    menu(),
  ];
}

function railButtons(view) {
  if (view.trial) return trialButtons(view);
  const buttons = adviceButtons(view);
  if (view.suggestion) {
    buttons[0] = { name: "skip", icon: "lost", caption: say("button.skip"), press: send("tuning/discard") };
  }
  return buttons;
}

function showLost() {
  if (document.body.dataset.state !== "lost" && choices.sound) sound();
  const [word, headline, detail] = ["state.lost", "headline.lost", "detail.lost"].map((key) => say(key));
  drawBanner({ state: "lost", tone: "bad", symbol: "lost", word, headline, detail });
  fillButtons(byId("rail"), [menu()]);
}

function show(view, asked) {
  // The view's life is counted from the loop's last tick, so a stuck loop ends it too.
  const until = asked + 1000 * view.good_for_s;
  if (until <= performance.now()) return showLost();
  drawInstrument(view);
  fillButtons(byId("rail"), railButtons(view));
  if (lastAlerts !== null && view.alerts > lastAlerts && view.audible && choices.sound) sound();
  lastAlerts = view.alerts;
  expires = until;
  clearTimeout(watchdog);
  watchdog = setTimeout(showLost, expires - performance.now());
}

async function poll() {
  const mine = ++polls;
  clearTimeout(nextPoll);
  try {
    // A runtime that comes back may have new words.
    if (!wording.language || document.body.dataset.state === "lost") await loadWords();
    const asked = performance.now();
    const view = await get("view", 2500).catch(() => null);
    if (view && mine === polls) show(view, asked);
    else if (performance.now() > expires) showLost();
  } catch (error) {
    console.warn(error);
  }
  if (mine === polls) nextPoll = setTimeout(poll, POLL_MS);
}

byId("strip").onclick = () => open(noticesPanel);
byId("figures").onclick = ({ target }) => {
  if (target.closest("[data-name^=predicted], [data-name=more]")) open(predictionsPanel);
};
byId("gauges").onclick = ({ target }) => {
  const gauge = target.closest(".gauge");
  if (gauge) open(signalPanel(gauge.dataset.name));
};
addEventListener("acted", poll);
// Timers sleep while a tablet's screen is off.
document.addEventListener("visibilitychange", () => {
  if (document.hidden) drawBanner({ state: "lost", tone: "plain", symbol: "settling", word: "Cabwise", headline: "…", detail: "" });
  else poll();
});
choose({});
poll();
