function main() {
  document.body.append(document.title);
}
