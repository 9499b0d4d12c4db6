// Finds workers and tasks in the data of lookup.py. Users' text only ever becomes text nodes.
const box = document.querySelector("#lookup");
const MATCHES = 20, ROWS = 100;

function make(name, look, ...children) {
  const element = document.createElement(name);
  element.className = look;
  element.append(...children);
  return element;
}
const id = (name, sort) => {
  const element = make("bdi", "id", name);
  element.dataset.sort = sort;
  return element;
};
const text = (value) => make("bdi", "", String(value));
const caption = (...words) => make("p", "caption", ...words);

function table(heading, rows) {
  const line = (cell, cells) => make("tr", "", ...cells.map((each) => make(cell, "l", each)));
  const listing = make("table", "", line("th", heading));
  const more = make("button", "");
  const grow = () => {
    const shown = listing.rows.length - 1;
    listing.append(...rows.slice(shown, shown + ROWS).map((row) => line("td", row())));
    more.textContent = `Show more (${Math.max(rows.length - shown - ROWS, 0)} left)`;
    more.hidden = rows.length <= shown + ROWS;
  };
  more.onclick = grow;
  grow();
  return rows.length ? [listing, more] : [];
}

function start(data) {
  const input = box.querySelector("input"), found = box.querySelector(".found");
  const claimsOf = (task) => task[3].flatMap((worker, i) => (i % 2 ? [] : [[worker, data.labels[task[3][i + 1]]]]));
  const distance = (label, truths) =>
    typeof label === "number" && truths.length ? Math.abs(label - truths[0]) : Number(!truths.includes(label));

  function taskView(task) {
    const rows = claimsOf(task).map(([worker, label]) => () => [id(data.workers[worker][0], "worker"), text(label)]);
    return table(["worker", "claim"], rows);
  }

  function workerView(worker) {
    const place = data.workers.indexOf(worker), slips = new Map();
    const claims = data.tasks.flatMap((task) =>
      claimsOf(task).filter(([who]) => who === place).map(([, label]) => ({ task, label, off: distance(label, task[2]) })));
    claims.sort((a, b) => b.off - a.off);
    for (const { task, label, off } of claims) {
      if (!off || typeof label === "number" || task[2].length !== 1) continue;
      const key = JSON.stringify([label, task[2][0]]);
      slips.set(key, (slips.get(key) ?? 0) + 1);
    }
    const usual = [...slips].sort((a, b) => b[1] - a[1]).slice(0, 5).flatMap(([key, times], i) => {
      const [label, truth] = JSON.parse(key);
      return [i ? "; " : "Most often gives ", text(label), " for ", text(truth), ` (${times}×)`];
    });
    const rows = claims.map(({ task, label }) => () => [id(task[0], "task"), text(label), text(task[2].join(", "))]);
    const which = data.complete ? "All their claims" : "Their claims on the least certain tasks only";
    return [
      make("p", "", ...(data.complete ? usual : [])),
      caption(rows.length ? `${which}, the furthest from the answer first.` : ""),
      ...table(["task", "claim", "answer, or known truth"], rows),
    ];
  }

  function search(sort) {
    const wanted = input.value.trim(), lower = wanted.toLowerCase();
    const pool = [...data.workers.map((entry) => ["worker", entry]), ...data.tasks.map((entry) => ["task", entry])];
    // A table may name a worker as "ann on height".
    const fits = ([kind, [name]]) =>
      name.toLowerCase().includes(lower) || (kind === "worker" && wanted.startsWith(`${name} on `));
    const matches = wanted ? pool.filter(fits) : [];
    const exact = matches.filter(([kind, entry]) => entry[0] === wanted && (sort ?? kind) === kind);
    const opened = matches.length === 1 ? matches : exact;
    const others = matches.filter((match) => !opened.includes(match));
    const heading = ([kind, entry]) => [make("h3", "", `${kind} `, id(entry[0], kind)), caption(entry[1])];
    found.replaceChildren(
      ...opened.flatMap((match) => [...heading(match), ...(match[0] === "task" ? taskView : workerView)(match[1])]),
      ...others.slice(0, MATCHES).flatMap(heading),
      caption(others.length > MATCHES ? `${others.length - MATCHES} more match.` : ""),
      caption(wanted && !matches.length ? "Nothing on this page matches." : ""),
    );
  }

  input.oninput = () => search();
  document.onclick = ({ target }) => {
    // Selecting an id to copy it is not a click on it.
    if (!target.matches(".id") || !getSelection().isCollapsed) return;
    input.value = target.textContent;
    search(target.dataset.sort);
    box.scrollIntoView();
  };
}

if (box) start(JSON.parse(box.querySelector("script").textContent));
