// The dialog that renames a class, or merges it into another.

import { named } from "./classes.js";
import { $, number } from "./dom.js";

$("rename-cancel").onclick = () => $("rename").close();
// Closing gives the focus back to the class's button, where Enter would open the dialog again.
$("rename").onclose = () => document.activeElement.blur();

/** `onRename` gets the new name, if the user gives one. */
export function askNewName(classes, old, onRename) {
  const input = $("new-name");
  const typed = () => input.value.trim().normalize();
  const others = classes.filter(({ name }) => name !== old);
  $("rename-title").textContent = `Rename “${old}”`;
  $("other-names").replaceChildren(...others.map(({ name }) => new Option(name)));
  input.value = old;
  input.oninput = () => {
    const isMerge = named(others, typed());
    Object.assign($("rename-submit"), { textContent: isMerge ? "Merge" : "Rename", disabled: !typed() || typed() === old });
    $("rename-effect").textContent = isMerge
      ? `Its labels (${number(named(classes, old).count)}) become “${typed()}”. You can undo this.`
      : "Give it the name of another class to merge the two.";
  };
  input.oninput();
  input.form.onsubmit = (event) => {
    event.preventDefault();
    $("rename").close();
    onRename(typed());
  };
  $("rename").showModal();
  input.select();
}
