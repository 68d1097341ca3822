# Any number of clients read or write a table. Three can read at once, and a writer takes all three tickets.
vars
  idle reading writing tickets

rules
  idle >= 1, tickets >= 1 -> idle' = idle - 1, tickets' = tickets - 1, reading' = reading + 1;
  reading >= 1            -> idle' = idle + 1, tickets' = tickets + 1, reading' = reading - 1;
  idle >= 1, tickets >= 3 -> idle' = idle - 1, tickets' = tickets - 3, writing' = writing + 1;
  writing >= 1            -> idle' = idle + 1, tickets' = tickets + 3, writing' = writing - 1;

init
  idle >= 1, reading = 0, writing = 0, tickets = 3

target
  writing >= 2
  writing >= 1, reading >= 1
