// The address's fragment, such as #workloads?kind=Job, holds the page and its filters, so that Back and Reload work.

export function route() {
  const [, page, query] = location.hash.match(/^#?([^?]*)\??(.*)/s);
  return { page, params: new URLSearchParams(query) };
}

export function href(page, params = {}) {
  const query = new URLSearchParams(Object.entries(params).filter(([, value]) => value)).toString();
  return `#${page}${query && "?"}${query}`;
}

export const objectHref = ({ group, kind, namespace, name }) => href("object", { group, kind, namespace, name });

// refined is the present address with some filters changed, on the first page of results unless they say otherwise.
export function refined(changes) {
  const { page, params } = route();
  return href(page || "fleet", { ...Object.fromEntries(params), page: "", ...changes });
}
