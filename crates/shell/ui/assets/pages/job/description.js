// What a job's `ui` block says. It is its author's text, so none of it is taken for markup.

import { Card } from "../../components/page.js";
import { html } from "../../lib/html.js";

const isWeb = (url) => /^https?:\/\//i.test(url);

function Link({ Label, Url: url }) {
  if (!url) return Label ? html`<li>${Label}</li>` : null;
  if (!isWeb(url)) return html`<li>${Label && `${Label}: `}<code>${url}</code></li>`;
  return html`<li><a href=${url} target="_blank" rel="noopener noreferrer">${Label || url}</a></li>`;
}

export function Description({ job }) {
  const { Description: text, Links: links } = job.UI ?? {};
  if (!text && !links?.length) return null;
  return html`<${Card}>
    ${text && html`<p class="job-description">${text}</p>`}
    ${links?.length > 0 && html`<ul class="job-links">${links.map(Link)}</ul>`}
  <//>`;
}
