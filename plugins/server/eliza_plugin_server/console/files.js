// Files both ways. Only plain raster images are shown; every other file is a download.

import * as api from "./api.js";
import { element } from "./dom.js";

const RASTER = ["image/png", "image/jpeg", "image/gif", "image/webp"];
const ANY_TYPE = "application/octet-stream";

/** Read a file that the user chose into the form that the API takes. */
export function encode(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onerror = () => reject(new Error(`${file.name} cannot be read. Choose it again.`));
    reader.onload = () => {
      const data = reader.result.split(",").at(-1);
      resolve({ name: file.name, mediaType: file.type || ANY_TYPE, data });
    };
    reader.readAsDataURL(file);
  });
}

async function download(path, name) {
  // Without its type, a browser has nothing to render as a page of this origin.
  const href = URL.createObjectURL(await api.file(path, ANY_TYPE));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), api.TIMEOUT_MS);
}

async function preview(path, type, name) {
  const image = Object.assign(new Image(), { alt: name });
  image.src = URL.createObjectURL(await api.file(path, type));
  await image.decode().finally(() => URL.revokeObjectURL(image.src));
  return image;
}

export function fileCard({ name, mediaType, url }) {
  const label = name || "file";
  if (!url) return element("div", "file", label);
  // A proxy may serve the page under a prefix that the server does not know.
  const path = `files${new URL(url, location).search}`;
  const link = Object.assign(element("a", "", label), { href: `api/${path}`, download: label });
  const problem = element("p", "note bad");
  const card = element("div", "file", link);
  const showError = (error) => {
    problem.textContent = error.message;
    card.append(problem);
  };
  link.onclick = (event) => {
    event.preventDefault();
    download(path, label).catch(showError);
  };
  if (RASTER.includes(mediaType)) {
    preview(path, mediaType, label).then((image) => card.prepend(image), showError);
  }
  return card;
}
