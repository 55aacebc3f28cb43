import { submitRequest } from "./forms.js";

export function uploadFiles(form, files) {
  if (form.hasAttribute("aria-busy")) {
    form.querySelector(".problem").textContent = "Those were not added. Try again after this upload.";
  } else if (files.length) {
    submitRequest(form, () => ("whole" in form.dataset ? putFile : postFiles)(form.dataset.upload, files));
  }
}

function putFile(path, [file]) {
  return fetch(path, { method: "PUT", body: file });
}

// FormData would turn a quote in a file's name into %22.
function postFiles(path, files) {
  const boundary = crypto.getRandomValues(new Uint32Array(4)).join("");
  const parts = files.flatMap((file) => {
    const name = encodeURIComponent(file.name).replace(/['()*]/g, (c) => `%${c.charCodeAt().toString(16)}`);
    const head = `Content-Disposition: form-data; name="file"; filename*=UTF-8''${name}`;
    return [`--${boundary}\r\n${head}\r\n\r\n`, file, "\r\n"];
  });
  const headers = { "Content-Type": `multipart/form-data; boundary=${boundary}` };
  return fetch(path, { method: "POST", headers, body: new Blob([...parts, `--${boundary}--\r\n`]) });
}
