// Two threads move money between two accounts, and both lock `checking` first.
import quod.tasks._

object TransferFixed {
  val checking = new Lock
  val savings = new Lock

  def move(from: Lock, to: Lock): Unit = {
    checking.acquire()
    savings.acquire()
    to.release()
    from.release()
  }

  def main(): Unit = {
    async(move(checking, savings), new Buffer)
    async(move(savings, checking), new Buffer)
  }
}
