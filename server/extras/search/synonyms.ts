/** Words that a query and a tool's description commonly use for one thing, a group to a line. */
export const SYNONYMS: readonly (readonly string[])[] = `
  create add new make generate
  delete remove erase drop destroy clear purge prune clean wipe
  update edit change modify adjust set
  get fetch retrieve read show view see list
  search find look lookup query
  run execute invoke launch start
  stop halt shut shutdown terminate kill
  cancel abort end
  enable activate toggle
  disable deactivate suspend
  undo revert rollback restore
  retry rerun again
  send post publish notify
  reply respond answer
  copy duplicate clone
  move rename
  merge combine join
  compress zip archive
  extract unpack unzip decompress
  check verify validate inspect
  compare diff difference
  share grant permission access
  schedule reschedule book reserve
  buy purchase order
  sign signature
  transcribe transcript speech voice audio
  email mail inbox
  event meeting appointment
  issue ticket bug
  error exception crash failure
  vulnerability security cve
  secret credential password token
  user account member employee person people
  customer client
  folder directory
  document doc
  image picture photo
  chart graph plot diagram
  link url
  web internet online website
  server instance machine vm host
  package dependency library
  article paper publication
  cost spend price bill
  payment charge refund money
  vacation leave holiday
  route directions travel
  config configuration settings
  database db
  repository repo
  kubernetes k8s
  tls ssl
`
  .trim()
  .split("\n")
  .map((line) => line.trim().split(" "));
