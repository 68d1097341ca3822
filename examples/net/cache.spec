# Any number of caches share one line. A write sends every other copy back to `invalid`.
vars
  invalid shared modified

rules
  invalid >= 1 -> invalid' = invalid - 1, shared' = shared + modified + 1, modified' = 0;
  shared >= 1  -> invalid' = invalid + shared - 1, shared' = 0, modified' = modified + 1;

init
  invalid >= 1, shared = 0, modified = 0

target
  modified >= 2
  modified >= 1, shared >= 1
