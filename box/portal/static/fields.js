// Comparing a form field with the value that the server rendered.

const TEXT_FIELDS = "textarea, input:not([type=checkbox], [type=radio], [type=file], [type=hidden])";

function getDefaultValue(field) {
  if (!field.matches("select")) return field.defaultValue;
  return ([...field.options].find((option) => option.defaultSelected) ?? field.options[0])?.value;
}

export function isEdited(field) {
  if (field.matches("[type=checkbox], [type=radio]")) return field.checked !== field.defaultChecked;
  return field.value !== getDefaultValue(field);
}

// Once a field has been typed in, the browser no longer updates it when its default changes, so
// the old value would pass for an edit. This runs `update`, and makes an unedited field follow.
export function followDefaultValue(element, update) {
  const shouldFollow = element.matches(`select, ${TEXT_FIELDS}`) && !isEdited(element);
  update();
  if (shouldFollow && isEdited(element)) element.value = getDefaultValue(element);
}
