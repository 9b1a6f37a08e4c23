// html`<p>${value}</p>` builds elements. A value always becomes text, never markup.
// As in JSX, a line break beside a tag or a value is no space: write ${" "} for one.

import htm from "htm";
import { h } from "preact";

export const html = htm.bind(h);
