import quod.lang._
import quod.tasks._

// A crawler follows links to any depth. Closing its connection cancels the fetches that are left.
object CrawlerFixed {
  var open = true

  def fetch(): Unit = assert(open)

  def close(): Unit = {
    cancel(fetch())
    open = false
  }

  def crawl(): Unit = {
    async(fetch())
    while (nondet()) crawl()
  }

  def main(): Unit = {
    crawl()
    async(close())
  }
}
