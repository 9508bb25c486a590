// The dialog that renames a class, or merges it into another.

import { named } from "./classes.js";
import { $, number } from "./dom.js";

$("rename-cancel").onclick = () => $("rename").close();
// Closing gives the focus back to the class's button, where Enter would open the dialog again.
$("rename").onclose = () => document.activeElement.blur();

/** With no `chosen` class, the user first chooses one. `onRename` gets the old name and the new. */
export function askNewName(classes, chosen, onRename) {
  const [old, input] = [$("old-name"), $("new-name")];
  const typed = () => input.value.trim().normalize();
  const others = () => classes.filter(({ name }) => name !== old.value);
  old.replaceChildren(...classes.map(({ name }) => new Option(name, name, false, name === chosen)));
  old.onchange = () => {
    $("other-names").replaceChildren(...others().map(({ name }) => new Option(name)));
    input.value = old.value;
    input.oninput();
  };
  input.oninput = () => {
    const isMerge = named(others(), typed());
    Object.assign($("rename-submit"), { textContent: isMerge ? "Merge" : "Rename", disabled: !typed() || typed() === old.value });
    $("rename-effect").textContent = isMerge
      ? `Its labels (${number(named(classes, old.value).count)}) become “${typed()}”. You can undo this.`
      : "Give it the name of another class to merge the two.";
  };
  input.onfocus = () => input.select();
  input.form.onsubmit = (event) => {
    event.preventDefault();
    $("rename").close();
    onRename(old.value, typed());
  };
  old.onchange();
  $("rename").showModal();
  (chosen ? input : old).focus();
}
